-- Fails the build if the tables of claims do not fit together:
-- * an unknown id is another spelling of a person's id, or any id is in scientific notation;
-- * more than a tenth of max_rejected_share of a file's events belong to people who are in no file of people;
-- * more than max_rejected_share of the events of a model in event_models are rejected;
-- * there are people but no spells;
-- * many codes with no stated system are Read codes, so those that have the shape of ICD-10 may be too.
{% set max_rejected_share = var('max_rejected_share') | float %}
{% set max_unknown_share = 1 if max_rejected_share == 1 else max_rejected_share / 10 %}
{% set min_rejected_count = 20 %}
{% set scientific_pattern = '[0-9]([.][0-9]+)?[eE][+][0-9]+' %}
{% set min_read_code_count = 5 %}
{% set min_read_code_share = 0.2 %}
{% set violations_query %}
    with rejections as (
        select *, split_part(content, ', ', 1) as person_id from {{ ref('epimart', 'rejected_claims') }}
    ),

    known_ids as (
        select person_id from {{ ref('epimart', 'int_person_rows') }}
        where sex is not null or birth_date is not null
    ),

    unknown_ids as (
        select files.name as file, files.row_count as total_row_count, rejections.person_id,
            count(case when rejections.scope = 'row' then 1 end) as row_count
        from rejections
        left join {{ source('raw', 'files') }} as files on rejections.file_id = files.file_id
        where rejections.reason = '{{ epimart.get_unknown_person_reason() }}'
            and not exists (select 1 from known_ids where known_ids.person_id = rejections.person_id)
        group by files.name, files.row_count, rejections.person_id
    ),

    example_person as (
        select min(person_id) as person_id from known_ids
    ),

    model_totals as (
        select file_id, sum(event_count) as event_count from {{ ref('epimart', 'int_claim_days') }}
        where file_id < 0
        group by file_id
    )

    select concat(
        coalesce(unknown_ids.file, 'A model in event_models'), ' has the id ', min(unknown_ids.person_id),
        ' where the files of people have ', min_by(known_ids.person_id, unknown_ids.person_id), '. Ids that differ in ',
        'this way: ', count(distinct unknown_ids.person_id), '. Export both with the ids as text, spelled alike.'
    ) as message
    from unknown_ids
    inner join known_ids
        on {{ epimart.simplify_id('unknown_ids.person_id') }} = {{ epimart.simplify_id('known_ids.person_id') }}
    where {{ max_rejected_share }} < 1
    group by unknown_ids.file

    union all

    select concat(
        sum(unknown_ids.row_count), ' of ', unknown_ids.total_row_count, ' rows of ', unknown_ids.file,
        ' were rejected because their people are in no file of people. It has ids such as ',
        max(unknown_ids.person_id), ', and the files of people have ',
        coalesce(concat('ids such as ', example_person.person_id), 'no rows'),
        '. Load the missing people, or export the ids as text. To leave these rows out, set max_rejected_share to 1.'
    ) as message
    from unknown_ids
    cross join example_person
    where {{ max_rejected_share }} < 1
    group by unknown_ids.file, unknown_ids.total_row_count, example_person.person_id
    having bool_or({{ epimart.is_full_match('unknown_ids.person_id', scientific_pattern) }})
        or (
            sum(unknown_ids.row_count) >= {{ min_rejected_count }}
            and sum(unknown_ids.row_count) > unknown_ids.total_row_count * {{ max_unknown_share }}
        )

    union all

    select concat(
        'The files of people have ids such as ', min(person_id), ', which were rounded as numbers, so different ',
        'people can have one id. Export the files again with the ids as text.'
    ) as message
    from known_ids
    where person_id like '%+%' and {{ epimart.is_full_match('person_id', scientific_pattern) }}
    having count(*) > 0 and {{ max_rejected_share }} < 1

    union all

    select concat(
        count(*), ' of ', model_totals.event_count, ' rows of model number ', -rejections.file_id,
        ' in event_models were rejected, which is more than max_rejected_share allows. For example, ',
        min(rejections.content), ': ', min_by(rejections.reason, rejections.content), '. Correct the model.'
    ) as message
    from rejections
    inner join model_totals on rejections.file_id = model_totals.file_id
    where rejections.scope = 'row'
    group by rejections.file_id, model_totals.event_count
    having count(*) >= {{ min_rejected_count }} and count(*) > model_totals.event_count * {{ max_rejected_share }}

    union all

    select concat(
        'The files of people have no enrolment spell. Load a file with person_id, enrolled_from and enrolled_to, ',
        'or name those columns in the setting claims_columns.'
    ) as message
    from {{ ref('epimart', 'int_person_rows') }}
    having count(case when rejection_reason is null then 1 end) > 0 and count(spell_from) = 0

    union all

    select concat(
        'The diagnoses have Read codes such as ', min(case when system = 'read' then raw_code end),
        ', so ', min(case when system = 'icd10' then raw_code end), ' could be a Read code or ICD-10. ',
        'Add a code_system column, with read or icd10.'
    ) as message
    from {{ ref('epimart', 'int_claim_codes') }}
    where {{ epimart.nullify_blank('code_system') }} is null and concept_id is null
        and (system = 'read' or (system = 'icd10' and length(trim(raw_code)) in (5, 7) and instr(raw_code, '.') = 0))
    having count(case when system = 'icd10' then 1 end) > 0
        and count(case when system = 'read' then 1 end)
            >= greatest({{ min_read_code_count }}, count(*) * {{ min_read_code_share }})
{% endset %}
{{ epimart.raise_violations(violations_query) }}
