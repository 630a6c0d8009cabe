"""Corpora, vocabulary and word vectors."""
