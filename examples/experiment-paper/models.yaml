models:
  - {name: gpt-6-luna, version: "1", provider: openai, model: gpt-6-luna}
