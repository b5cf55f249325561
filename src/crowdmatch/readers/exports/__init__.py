"""Exports of labelling platforms, recognised by their columns."""


def find_platform(headings):
    return None
