agents:
  default: {provider: openai, model: gpt-6.1-terra}
review_questions: evolved
