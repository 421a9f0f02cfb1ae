agents:
  default: {provider: openai, model: gpt-5}
