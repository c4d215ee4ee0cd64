{#-
    An integer below 2^52 that depends only on the seed, `salt` and `key_columns`: the first 13 hex digits of
    md5('seed:salt:key:key'). Splits are derived from it, so it must never change.
-#}
{% macro compute_seeded_hash(salt, key_columns) -%}
    {{ epimart.compute_hash(["'" ~ var('seed') | int ~ ':' ~ salt ~ "'"] + key_columns) }}
{%- endmacro %}


{#- The first 13 hex digits of the md5 of the SQL `expressions`, joined with colons. -#}
{% macro compute_hash(expressions) -%}
    {{ epimart.parse_hex("substr(md5(concat_ws(':', " ~ expressions | join(', ') ~ ')), 1, 13)') }}
{%- endmacro %}


{#- `id_hash` is compute_seeded_hash('split', [id]). The test split does not depend on `validation_fraction`. -#}
{% macro assign_split(id_hash, validation_fraction, test_fraction) -%}
    case
        when {{ id_hash }} < {{ (test_fraction | float * 2 ** 52) | int }} then 'test'
        when {{ id_hash }} < {{ ((test_fraction | float + validation_fraction | float) * 2 ** 52) | int }}
            then 'validation'
        else 'train'
    end
{%- endmacro %}
