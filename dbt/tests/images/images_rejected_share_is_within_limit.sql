{{ epimart.validate_rejected_share(ref('epimart', 'int_lost_images')) }}
