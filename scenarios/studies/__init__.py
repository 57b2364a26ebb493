"""The papers' tables and figures, made again beside the published ones."""

from scenarios.study_table import STUDIES as STUDIES
