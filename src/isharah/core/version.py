"""The version, which the package and its build both read here."""

VERSION = "0.1.0"
