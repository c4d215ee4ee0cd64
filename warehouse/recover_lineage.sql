-- Brings the runs that format 1 stored, which have no `parent_run_ids`, up to format 2.

-- Format 1 gave a predicted image its split in marts.images. See `_assign_splits` in analytics/imaging/inference.py.
update results.image_predictions as applied
set split = coalesce(
    (
        select any_value(training.split) from results.image_predictions as training
        where (training.run_id, training.dataset, training.digest)
            = (applied.model_run_id, applied.dataset, applied.digest)
    ),
    case
        when (applied.run_id, applied.group_id) in (
            select other.run_id, other.group_id
            from results.image_predictions as other
            inner join results.image_predictions as training
                on other.model_run_id = training.run_id
                and (other.group_id = training.group_id or other.digest = training.digest)
            where training.label is not null and other.run_id <> other.model_run_id
        ) then 'shared'
        else 'external'
    end
)
where run_id <> model_run_id and run_id in (select run_id from results.runs where parent_run_ids is null);

update results.forecasts
set is_validation = run_id in (select run_id from results.runs where (settings ->> 'through') is not null)
where is_validation is null;

-- Such a run has one fingerprint of all its sources. Where that still matches, `recoverable` gives the run's inputs;
-- otherwise they stay null: not current.
update results.runs as runs
set
    cohort = case
        when not list_contains(sources, 'claims') then null
        else concat('main', '_through_' || replace(settings ->> 'fit_through', '-', '_'))
    end,
    parent_run_ids = list_distinct([settings ->> 'selection', settings ->> 'model_run', settings ->> 'model_run_id']),
    warnings = [],
    inputs = (
        select any_value(recoverable.inputs) from recoverable
        where recoverable.fingerprint = runs.fingerprint and (runs.settings ->> 'fit_through') is null
    )
where parent_run_ids is null
