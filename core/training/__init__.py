"""Objectives, schedules and the one trainer."""
