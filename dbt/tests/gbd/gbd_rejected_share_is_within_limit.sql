{{ epimart.validate_rejected_share(ref('rejected_gbd')) }}
