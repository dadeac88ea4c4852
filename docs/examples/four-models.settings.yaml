# Four model judges from different families. Save it as settings.yaml in the home folder, and set
# OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY and DEEPSEEK_API_KEY.
analyzer:
  judges:
    - { name: openai, provider: openai, model: gpt-5.4 }
    - { name: anthropic, provider: anthropic, model: claude-sonnet-5 }
    - { name: gemini, provider: gemini, model: gemini-3.8-flash }
    - { name: deepseek, provider: deepseek, model: deepseek-flash }
  selection: { min_score: 0.85, quorum: 3 }
  sample: 0.1
  daily_tokens: 5000000
