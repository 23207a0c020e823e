"""What is installed, as data."""

from inspect import getdoc
from typing import Any

from gatekeeper._capture.recognition import installed_formats
from gatekeeper._gate.base import ArgumentGate, Gate
from gatekeeper._model.settings import Setting, describe_kind, settings_of
from gatekeeper._policy.gate_types import TABLES, installed_gates
from gatekeeper._policy.spec import COMMON_SETTINGS
from gatekeeper._registry import Installed


def list_gates() -> list[dict[str, Any]]:
    """Each installed gate type, with the settings that it has beyond those of every gate."""
    return [_gate(each) for each in installed_gates().values()]


def list_formats() -> list[dict[str, Any]]:
    """Each installed capture format."""
    return [{"name": name, **_origin(each)} for name, each in installed_formats().items()]


def list_maps() -> list[dict[str, Any]]:
    """Each packaged field map."""
    from gatekeeper._capture.maps.field_map import packaged_maps

    return [{"name": each.name, "about": each.about} for each in packaged_maps()]


def common_settings() -> list[dict[str, Any]]:
    return [_setting(setting) for setting in settings_of(Gate).values()]


def _gate(installed: Installed[Gate]) -> dict[str, Any]:
    kind: Any = installed.provides
    settings = {name: _setting(setting) for name, setting in settings_of(kind).items() if name not in COMMON_SETTINGS}
    if issubclass(kind, ArgumentGate):
        settings["arg"]["required"] = not kind.arg_is_optional
    described = {"type": kind.type, "table": TABLES[kind.stage], **_origin(installed)}
    return described | {"cost": kind.cost, "actions": list(kind.actions), "settings": list(settings.values())}


def _origin(installed: Installed[Any]) -> dict[str, Any]:
    about = (getdoc(installed.provides) or "").partition("\n")[0]
    return {"about": about, "plugin": installed.plugin, "version": installed.version}


def _setting(setting: Setting) -> dict[str, Any]:
    return setting._asdict() | {"kind": describe_kind(setting.kind)}
