"""CLeanEX: explains why a cleaning pipeline was chosen among those that an agent explored.

The package does not use Spark. Definitions and algorithms are numbered as in Berti-Équille and Comignani,
"Explaining Automated Data Cleaning with CLeanEX".
"""

from garf_spark.cleanex.explainer import explain
from garf_spark.cleanex.html_renderer import TREE_STYLE, explanation_html, tree_html
from garf_spark.cleanex.node import Node
from garf_spark.cleanex.tree import CleaningTree

__all__ = ["TREE_STYLE", "CleaningTree", "Node", "explain", "explanation_html", "tree_html"]
