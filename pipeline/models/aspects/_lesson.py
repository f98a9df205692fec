from aspectkit.pipeline.models.aspects._training_set import AspectSet, probabilities

__all__ = ["AspectLesson", "probabilities"]
AspectLesson = AspectSet
