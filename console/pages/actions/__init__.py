"""The buttons and dialogs of actions, made from the registry in `orchestration.operations.actions`."""
