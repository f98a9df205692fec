"""The parts of a network.

Shapes: B reviews, T words, A aspects, C classes, D the width of a state, K precision anchors.
"""
