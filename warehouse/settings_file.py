"""Reading the `vars` of a study. dbt reads them too, as YAML 1.1, so a value that YAML would alter is refused."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from warehouse.errors import UserError
from warehouse.settings import Settings, validate_settings

PROJECT_FILE_NAME = "dbt_project.yml"
VARS_FILE_NAME = "vars.yml"  # dbt accepts the vars in either file, but not in both
DBT_SOURCE_DIRECTORIES = ("models", "macros", "tests", "seeds", "snapshots", "analyses", "dbt_packages")
DBT_SOURCE_SUFFIXES = (".sql", ".yml", ".yaml", ".py")
MIN_NAME_SIMILARITY = 0.7
YAML_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
YAML_BOOLEAN_TAG = "tag:yaml.org,2002:bool"
YAML_MERGE_KEY = "<<"


def read_settings_file(root: Path, overrides: Mapping[str, Any]) -> Settings:
    """Return the settings of the study in `root`, with `overrides` applied."""
    file_name = PROJECT_FILE_NAME
    project = _read_document(root / PROJECT_FILE_NAME)
    values = project.get("vars") or {}
    if (root / VARS_FILE_NAME).exists() and (file_values := _read_document(root / VARS_FILE_NAME).get("vars")):
        if values:
            raise UserError(f"{PROJECT_FILE_NAME} and {VARS_FILE_NAME} both have vars. Move them all into one file.")
        file_name = VARS_FILE_NAME
        values = file_values
    if not isinstance(values, dict):
        raise UserError(f"{file_name} is not valid: vars must have one `name: value` per line.")
    project_scope = values.get(project.get("name"))
    if isinstance(project_scope, dict) and (names := project_scope.keys() & Settings.model_fields):
        raise UserError(f"{file_name}: {min(names)} has no effect under {project['name']}. Put it directly under vars.")
    if isinstance(values.get("epimart"), dict):  # dbt would apply these to the package, unseen by the fingerprints
        raise UserError(f"{file_name}: settings cannot be under epimart. Put them directly under vars.")
    values = {**values, **overrides}
    settings = validate_settings(values, file_name, allow_unknown=True)
    for name in values:
        setting_name = None if name in Settings.model_fields else _find_similar_setting(str(name))
        if setting_name and not _is_used_by_project(root, project, str(name)):
            raise UserError(
                f"{file_name}: there is no setting {name}, and no dbt model uses it. Did you mean {setting_name}?"
            )
    return settings


def _read_document(path: Path) -> dict[Any, Any]:
    """Parse `path` as dbt does. Raise `UserError` for a repeated key, or a setting that is misplaced or altered."""
    content = path.read_bytes()
    try:
        for keys, node in _walk_nodes(yaml.compose(content, yaml.SafeLoader)):
            if isinstance(node, yaml.MappingNode):
                _validate_unique_keys(path, node)
            elif isinstance(node, yaml.ScalarNode) and keys[:1] == ("vars",) and _is_setting(keys[1:]):
                _validate_scalar(path, keys[-1], node)
        document = yaml.safe_load(content) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path.name} is not valid: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise UserError(f"{path.name} is not valid: it must have one `name: value` per line.")
    if names := document.keys() & Settings.model_fields:
        raise UserError(f"{path.name}: {min(names)} is outside vars. Indent it under vars, like the other settings.")
    return document


def _walk_nodes(node: yaml.Node | None, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], yaml.Node]]:
    """Yield `node` and its descendants, each with the keys of the mappings that contain it."""
    if node is None:
        return
    yield keys, node
    if isinstance(node, yaml.SequenceNode):
        for item_node in node.value:
            yield from _walk_nodes(item_node, keys)
    elif isinstance(node, yaml.MappingNode):
        for key_node, value_node in node.value:
            yield keys, key_node
            key = str(key_node.value)
            yield from _walk_nodes(value_node, keys if key == YAML_MERGE_KEY else (*keys, key))


def _is_setting(keys: tuple[str, ...]) -> bool:
    return bool(keys) and keys[0] in Settings.model_fields


def _validate_unique_keys(path: Path, node: yaml.MappingNode) -> None:
    line_numbers: dict[str, int] = {}
    for key_node, _ in node.value:
        key = str(key_node.value)
        line_number = key_node.start_mark.line + 1
        if key in line_numbers and key != YAML_MERGE_KEY:
            raise UserError(
                f"{path.name} has {key} on line {line_numbers[key]} and again on line {line_number}, and only the "
                "last would be read. Merge them into one."
            )
        line_numbers[key] = line_number


def _validate_scalar(path: Path, key: str, node: yaml.ScalarNode) -> None:
    """Raise `UserError` if YAML reads `node` as other than its text, such as 0730 as 472 or 410.10 as 410.1."""
    if node.tag not in (*YAML_NUMBER_TAGS, YAML_BOOLEAN_TAG):
        return
    text = node.value
    value = yaml.safe_load(text)
    default = Settings.model_fields[key].default if key in Settings.model_fields else None
    if str(value).lower() == text.lower() or (isinstance(value, bool) and isinstance(default, bool)):
        return
    is_numeric_setting = isinstance(default, int | float)
    with suppress(ValueError):
        if is_numeric_setting and float(text) == value:  # 0.10 and 1_000
            return
    remedy = "Write a plain number, with no leading zero"
    if not is_numeric_setting:
        remedy = f'Put a code or a name in quotes, as in "{text}". {remedy}'
    raise UserError(f"{path.name} line {node.start_mark.line + 1}: YAML reads {text} in {key} as {value}. {remedy}.")


def _find_similar_setting(name: str) -> str | None:
    """Return the setting that has a similar spelling, the same first word, or all the words of `name`."""
    words = re.findall(r"[a-z0-9]+", name.lower()) or [name]
    similar_names = difflib.get_close_matches(name.lower(), Settings.model_fields, cutoff=MIN_NAME_SIMILARITY)
    for setting_name in Settings.model_fields:
        setting_words = setting_name.split("_")
        if words[0] == setting_words[0] or set(words) <= set(setting_words):
            similar_names.append(setting_name)
    return next(iter(difflib.get_close_matches(name.lower(), similar_names, cutoff=0)), None)


def _is_used_by_project(root: Path, project: Mapping[Any, Any], name: str) -> bool:
    """Return whether a dbt source file of the study, or of a package that the user added, calls `var(name)`."""
    directory_names = list(DBT_SOURCE_DIRECTORIES)
    for key, value in project.items():
        if str(key).endswith("-paths") and isinstance(value, list):
            directory_names += map(str, value)
    paths = [root / PROJECT_FILE_NAME]
    for directory_name in directory_names:
        paths += (root / directory_name).rglob("*", recurse_symlinks=True)
    pattern = re.compile(rf"""var\(\s*\\?['"]{re.escape(name)}\\?['"]""".encode())
    return any(
        pattern.search(path.read_bytes())
        for path in paths
        if path.suffix in DBT_SOURCE_SUFFIXES
        and path.is_file()
        and not path.is_relative_to(root / "dbt_packages/epimart")
    )
