{{ epimart.validate_rejected_share(ref('epimart', 'rejected_claims')) }}
