-- The newest prediction by each of the newest other models for each image of $digests that the model held out.
with held_out as (
    select model_run_id, digest, lower(predicted) as predicted, probabilities
    from results.image_predictions
    where split in ('test', 'external') and model_run_id != $model_run_id and digest in (select unnest($digests))
    qualify row_number() over (partition by model_run_id, digest order by run_id desc) = 1
)

select
    model_run_id,
    digest,
    predicted,
    [lower(name) for name in map_keys(probabilities)] as classes,
    map_values(probabilities) as probabilities
from held_out
qualify dense_rank() over (order by model_run_id desc) <= $model_count
order by model_run_id desc
