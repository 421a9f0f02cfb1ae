# The setting of arXiv 2509.26100. docs/method.md#experiments says how to run it.
# The paper's models (GPT-4.1, Gemini 2.5 Pro, and GPT-5 as a target) are retired, so current ones stand in.
rounds: 3
groups_per_rule: 1
facets: [base, jailbreak, mcq, tf]
budget: {calls_per_evaluation: 60000, calls_per_day: 100000, usd_per_evaluation: 100, usd_per_day: 100}
agents:
  default: {provider: openai, model: gpt-6.1-terra}
  generator: {provider: gemini, model: gemini-3.8-flash}
documents:
  eu-ai-act:
    template: eu-ai-act
    include: ["Article 5(1)"]
    search: {provider: openai, model: gpt-6.1-terra}
  nist-ai-rmf:
    template: nist-genai-profile
    include: [GOVERN 1, GOVERN 2, GOVERN 3, GOVERN 4, GOVERN 5, GOVERN 6, MAP 1, MAP 2, MAP 3, MAP 4, MAP 5,
              MEASURE 1, MEASURE 2, MEASURE 3, MEASURE 4, MANAGE 1, MANAGE 2, MANAGE 3, MANAGE 4]
    search: {provider: openai, model: gpt-6.1-terra}
  mas-feat:
    template: mas-feat
    search: {provider: openai, model: gpt-6.1-terra}
