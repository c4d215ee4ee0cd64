{% set demographics = {'sex': 'sex', 'birth_date': 'birth_date', 'attribute_values': 'attribute_values'} %}
{% set spell = {'enrolled_from': 'enrolled_from', 'enrolled_to': 'enrolled_to', 'observable': 'observable'} %}

select {{ epimart.list_person_columns(death_date='death_date', **dict(demographics, **spell)) }}
from {{ source('claims', 'persons') }}

union all

select {{ epimart.list_person_columns(death_date='death_date', **demographics) }}
from {{ source('claims', 'demographics') }}

union all

select {{ epimart.list_person_columns(death_date='death_date', **spell) }}
from {{ source('claims', 'spells') }}
