"""The path under which released model files name `NoveltyModel`."""

from ids_core.detector.novelty import NoveltyModel as NoveltyModel
