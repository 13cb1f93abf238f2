"""Ordinary `tf.compat.v1` programs, for a chief, two workers and two ps."""
