-- A recovered run depends on a whole source, because format 1 had no hashes of panels or data sets. Once a build has
-- created their views, and if the source is still unchanged, the run gets the entries of the parts that it read.
with present as (
    select entry, regexp_extract(entry, '(?s)^(.*)=', 1) as name from (select unnest(entries) as entry from meta.inputs)
),

whole_source_runs as (
    select run_id from results.runs where builds is null and inputs in (select [entry] from present)
),

parts as (
    select run_id, 'gbd:' || split_part(panel, ' ', 1) as name from results.forecasts
    union
    select run_id, 'images:' || dataset as name from results.image_predictions
),

narrowed as (
    select run_id, list(entry order by entry) as inputs
    from parts
    semi join whole_source_runs using (run_id)
    left join present using (name)
    group by run_id
    having count(entry) = count(*)
)

update results.runs as runs set inputs = narrowed.inputs from narrowed where runs.run_id = narrowed.run_id
