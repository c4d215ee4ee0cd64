-- One run's Grad-CAM overlays. An overlay is simulated only if every file with its pixel digest is simulated. The run
-- and the data set do not determine this, since either can mix simulated images with patients' images.
with provenance as (
    select digest, bool_and(simulated) as simulated
    from (select file_id, digest from raw.images)
    inner join (select file_id, simulated from raw.files) using (file_id)
    group by digest
)

select
    run_id, dataset, explanations.label, explanations.predicted, probability, overlay, outlines,
    coalesce(provenance.simulated, false) as simulated
from results.image_explanations as explanations
inner join results.image_predictions using (run_id, dataset, path)
left join provenance using (digest)
where run_id = $run_id
order by dataset, explanations.predicted, digest
