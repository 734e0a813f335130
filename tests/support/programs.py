"""Tests that need another program skip without it, except where CI is set."""

import os
import shutil

import pytest


def require(name, is_installed):
    if not is_installed:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def program(name):
    path = shutil.which(name)
    require(name, path)
    return path
