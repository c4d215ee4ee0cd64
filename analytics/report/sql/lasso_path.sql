-- One run's paths of the selected features, and of the others with the largest coefficients.
with plotted_features as (
    select feature from results.factors
    where run_id = $run_id and lasso_coefficient is not null
    order by selected desc, abs(lasso_coefficient) desc, feature
    limit $max_curves
),

run_path as (
    select * from results.lasso_path
    where run_id = $run_id
)

select * from run_path
semi join plotted_features using (feature)
-- At weaker penalties, the coefficients of rare features would dominate the y-axis.
where penalty >= (select min(penalty) / 10 from run_path where is_best)
order by feature, penalty desc
