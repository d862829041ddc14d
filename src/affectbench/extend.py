"""All that a plug-in needs to add a data set, a benchmark, a metric or an answer kind.

docs/guides/plug-ins.md is the guide. Networks and training are in `affectbench.extend_torch`.
"""

from affectbench.benchmarks.base import Arrangement, Benchmark
from affectbench.benchmarks.custom import arrange_own_data
from affectbench.core.action_units import Units
from affectbench.core.clips import ClipFormat, MarkedClip
from affectbench.core.errors import InputError, SampleError
from affectbench.core.folds import Fold, hold_out, k_folds, leave_one_group_out
from affectbench.core.notices import Notice
from affectbench.core.published import Published, PublishedTable
from affectbench.core.records import Dataset, Record, Source, Target
from affectbench.datasets.custom import manifest_reader
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.kinds.action_units import ActionUnits
from affectbench.kinds.action_units.metrics import UnitOutcomes
from affectbench.kinds.base import AnswerKind, Answers, Gold, GoldTable, Rules, Scored
from affectbench.kinds.columns import AnswerTable
from affectbench.kinds.labels import Labels
from affectbench.kinds.text import Text
from affectbench.kinds.text.metrics import TextOutcomes
from affectbench.kinds.values import Values
from affectbench.kinds.values.metrics import ValueOutcomes
from affectbench.media.images import ImageFile
from affectbench.media.video import VideoFile, read_frames
from affectbench.metrics.base import AdditiveMetric, KindOutcomes, Metric, Outcomes, ratio, thirds
from affectbench.metrics.classification import class_counts
from affectbench.models.model_file import ModelFile
from affectbench.parsers import Parser
from affectbench.preprocess.pose import find_pose
from affectbench.reporting.document import Cell, Line, Paragraph, Plot, Plots
from affectbench.reporting.document import Table as ReportTable
from affectbench.scoring.answers import Decisions
from affectbench.scoring.joined import JoinedRun
from affectbench.store.record import Domains, ProtocolRecord
from affectbench.suites.emersk.people import streams_of
from affectbench.suites.emersk.skeletons import PARENTS, affective_features, draw_skeleton
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

__all__ = [
    "PARENTS",
    "ActionUnits",
    "AdditiveMetric",
    "AnswerKind",
    "AnswerTable",
    "Answers",
    "Arrangement",
    "Benchmark",
    "Cell",
    "ClipFormat",
    "Contents",
    "Dataset",
    "Decisions",
    "Domains",
    "Fold",
    "Gold",
    "GoldTable",
    "ImageFile",
    "InputError",
    "JoinedRun",
    "KindOutcomes",
    "Labels",
    "Layout",
    "Line",
    "MarkedClip",
    "Metric",
    "ModelFile",
    "Notice",
    "Outcomes",
    "Paragraph",
    "Parser",
    "Plot",
    "Plots",
    "ProtocolRecord",
    "Published",
    "PublishedTable",
    "Reader",
    "Record",
    "ReportTable",
    "Rules",
    "SampleError",
    "Scored",
    "Source",
    "Table",
    "Target",
    "Text",
    "TextOutcomes",
    "UnitOutcomes",
    "Units",
    "ValueOutcomes",
    "Values",
    "VideoFile",
    "affective_features",
    "arrange_own_data",
    "class_counts",
    "draw_skeleton",
    "find_pose",
    "gold_labels",
    "hold_out",
    "k_folds",
    "leave_one_group_out",
    "manifest_reader",
    "ratio",
    "read_frames",
    "read_table",
    "streams_of",
    "thirds",
]
