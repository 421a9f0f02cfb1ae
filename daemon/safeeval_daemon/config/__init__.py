"""safeeval.yaml and the SAFEEVAL_* variables."""

from safeeval_daemon.config.loading import load_config
from safeeval_daemon.config.settings import Agents, Budget, Config, DocumentSettings, Webhook
from safeeval_daemon.config.starter import starter_config

__all__ = ["Agents", "Budget", "Config", "DocumentSettings", "Webhook", "load_config", "starter_config"]
