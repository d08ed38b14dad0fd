"""Threat models, attacks and the audit."""
