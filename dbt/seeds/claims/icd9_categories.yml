seeds:
  - name: icd9_categories
    description: The titles of ICD-9-CM's categories, from the US National Center for Health Statistics and CMS.
    config:
      column_types: {icd9: string, title: string}
