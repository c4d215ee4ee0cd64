"""The DDL of the raw tables of all sources."""

from warehouse.raw import claims, gbd, images


def build_raw_ddl() -> list[str]:
    return [*claims.build_ddl(), *gbd.build_ddl(), *images.build_ddl()]
