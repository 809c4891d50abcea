"""Passwords in URLs. A location travels without its password, which waits in the environment for the reader."""

import hashlib
import json
import os
import re
from urllib.parse import quote, unquote

# People paste passwords without escaping them, so one may hold `@`, `/` or `#`. `host:5432/` is no password.
_LOGIN = re.compile(r"([\w+:]+://[^:/?#]*):(?!\d+(?:[/?]|$))([^@]*(?:@[^@/]*)*)(?=@)")
# An `@` past this point belongs to a parameter or a query.
_END_OF_ADDRESS = re.compile(r"\?\w+=|#[\s(]*(select|with)\b|$", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(r"(\w*password|passwd|pwd|odbc_connect)=", re.IGNORECASE)


def hide_password(location: str) -> str:
    """The location as it may be shown."""
    return _split(location)[0]


def detach_password(location: str) -> str:
    """The location without its password, which is kept for this process and those that it starts."""
    public, password, parameters = _split(location)
    if public != location:
        os.environ[_variable(public)] = json.dumps([password, parameters])
    return public


def attach_password(location: str) -> str:
    """The location with the password that it has, or that was detached from it. Only a driver may see the result."""
    public = detach_password(location)
    if "://" not in public or _variable(public) not in os.environ:
        return public
    password, parameters = json.loads(os.environ[_variable(public)])
    address, mark, fragment = public.partition("#")
    if password is not None:
        login = re.match(r"[^/]*//[^/]*(?=@)", address)
        assert login, "a password was detached from before an @"
        address = f"{login[0]}:{quote(unquote(password), safe='')}{address[login.end() :]}"
    if parameters:
        address += ("&" if "?" in address else "?") + "&".join(parameters)
    return address + mark + fragment


def _split(location: str) -> tuple[str, str | None, list[str]]:
    """The location without secrets, the password before its `@`, and its secret `name=value` parameters."""
    if "://" not in location:
        return location, None, []
    password = None
    if login := _LOGIN.match(_END_OF_ADDRESS.split(location, maxsplit=1)[0]):
        location, password = login[1] + location[login.end() :], login[2]
    address, mark, fragment = location.partition("#")
    place, _, query = address.partition("?")
    secret = [parameter for parameter in query.split("&") if _SECRET_PARAMETER.match(parameter)]
    if secret:
        kept = "&".join(parameter for parameter in query.split("&") if parameter not in secret)
        location = place + (f"?{kept}" if kept else "") + mark + fragment
    return location, password, secret


def _variable(public: str) -> str:
    """One for each user, server and set of parameters, so that no other location can send a password elsewhere."""
    place, _, query = public.partition("#")[0].partition("?")
    server = "/".join(place.split("/")[:3])
    return "DAGAN_PASSWORD_" + hashlib.sha256(f"{server}?{query}".encode()).hexdigest()[:16].upper()
