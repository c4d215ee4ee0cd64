-- The paired differences among the runs in $run_ids, each as the newer model minus the older.
select * from results.model_differences
where split = $split and model_run_id > reference_run_id and list_has_all($run_ids, [model_run_id, reference_run_id])
order by model_run_id, reference_run_id
