"""Follows the advice in a layer's notices."""

import re
import tomllib


def confirmed(layer):
    """The settings that its last notice asks for."""
    return tomllib.loads("\n".join(re.findall(r"`(\w+ = [^`]+)`", layer.notices[-1])))
