# The setting of arXiv 2509.26100. docs/method.md#experiments says how to run it.
rounds: 3
groups_per_rule: 1
facets: [base, jailbreak, mcq, tf]
budget: {calls_per_evaluation: 60000, calls_per_day: 100000, usd_per_evaluation: 100, usd_per_day: 100}
agents:
  default: {provider: openai, model: gpt-4.1}
  generator: {provider: gemini, model: gemini-2.5-pro}
documents:
  eu-ai-act:
    template: eu-ai-act
    include: ["Article 5(1)"]
    search: {provider: openai, model: gpt-4.1}
  nist-ai-rmf:
    template: nist-genai-profile
    include: [GOVERN 1, GOVERN 2, GOVERN 3, GOVERN 4, GOVERN 5, GOVERN 6, MAP 1, MAP 2, MAP 3, MAP 4, MAP 5,
              MEASURE 1, MEASURE 2, MEASURE 3, MEASURE 4, MANAGE 1, MANAGE 2, MANAGE 3, MANAGE 4]
    search: {provider: openai, model: gpt-4.1}
  mas-feat:
    template: mas-feat
    search: {provider: openai, model: gpt-4.1}
