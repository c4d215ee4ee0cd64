seeds:
  - name: location_hierarchy
    description: >
      One row per location: GBD's 204 countries and territories, their regions and super-regions, the SDI quintiles,
      WHO's regions and the world. The hierarchy and the ids are the Institute for Health Metrics and Evaluation's.
    config:
      column_types: {location_id: varchar, longitude: double, latitude: double}
    columns:
      - {name: location_id, description: "GBD's id"}
      - {name: location, description: The name}
      - {name: level, description: "Global, SDI quintile, WHO region, Super-region, Region or Country"}
      - {name: region, description: "A country's GBD region"}
      - {name: super_region, description: The super-region of a country or a region}
      - {name: iso3, description: "A country's ISO 3166 code"}
      - {name: longitude, description: The position of a state that is too small to see on a world map}
      - {name: latitude, description: The latitude of that position}
      - {name: other_names, description: "Other names of the location, separated by |"}
