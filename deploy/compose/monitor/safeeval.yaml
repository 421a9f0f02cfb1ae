# docs/configuration.md lists every key. The monitor sees a change to this file within seconds.
agents:
  default: {provider: openai, model: gpt-6.1-terra}

budget:
  usd_per_evaluation: 25
  usd_per_day: 50

# documents:
#   eu-ai-act: {include: ["Article 5", "Article 50"], floor: 0.9}
