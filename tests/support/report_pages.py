"""Build the inputs of an HTML report, and read its text."""

import html
import re
from dataclasses import replace

import pyarrow as pa

from garf_spark.report.audit_digest import AuditScan
from garf_spark.report.row_preview import RowPreview


def create_audit_scan():
    """Create a scan that counts the rules "r1" and "common", and previews the first three rows."""
    return AuditScan(0.9, pa.array(["r1", "common"]), RowPreview("position", pa.array(range(3))))


def replace_plan(model, **plan_fields):
    """Return a copy of `model` whose dependency plan has `plan_fields`."""
    plan = replace(model.parameters.plan, **plan_fields)
    return replace(model, parameters=replace(model.parameters, plan=plan))


def read_report(output_directory):
    """Return the HTML of the report in `output_directory`."""
    return (output_directory / "report.html").read_text("utf-8")


def extract_text(page, section_id=""):
    """Return the visible text of the HTML `page`, or only of its section `section_id`."""
    pattern = f'<section id="{section_id}".*?</section>' if section_id else "<header>.*</main>"
    (markup,) = re.findall(pattern, page, re.DOTALL)
    markup = re.sub("(?s)</?(mark|b|small)>|<template.*?</template>", "", markup)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def extract_iframe_source(iframe):
    """Return the HTML in the `srcdoc` attribute of `iframe`."""
    return html.unescape(re.search('srcdoc="([^"]*)"', iframe)[1])
