-- One run's confusion matrices of held-out images, with the number of distinct patients in each cell.
with predictions as (
    select run_id, split, label, predicted, group_id from results.image_predictions
    union all
    select run_id, 'cross-validation', label, predicted, group_id from results.image_fold_predictions
)

select
    split, label, predicted, images,
    least(images, greatest(1, count(distinct group_id))) as patients
from results.image_confusion
left join predictions using (run_id, split, label, predicted)
where run_id = $run_id and split not in ('train', 'validation')
group by split, label, predicted, images
order by split desc, label, predicted
