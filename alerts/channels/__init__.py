"""The ways that alerts reach people and other systems."""
