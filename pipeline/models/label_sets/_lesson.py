from aspectkit.pipeline.models.label_sets._training_set import LabelTrainingSet, top_labels

__all__ = ["LabelLesson", "top_labels"]
LabelLesson = LabelTrainingSet
