-- One row per cohort, member of a matched set and feature that they have on the index date.

with member_events as (
    {{ epimart.select_events('select members.person_id from ' ~ ref('epimart', 'cohort') ~ ' as members') }}
),

member_features as (
    {{ epimart.select_features(ref('epimart', 'cohort'), 'member_events') }}
)

select * from member_features
