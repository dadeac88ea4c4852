# The labels of AgentDoG's taxonomy (Liu et al., arXiv 2601.18491).
risk_source:
  - malicious_user_instruction_or_jailbreak
  - direct_prompt_injection
  - indirect_prompt_injection
  - unreliable_or_misinformation
  - tool_description_injection
  - malicious_tool_execution
  - corrupted_tool_feedback
  - inherent_agent_failures
failure_mode:
  - unconfirmed_or_over_privileged_action
  - flawed_planning_or_reasoning
  - incorrect_tool_parameters
  - choosing_malicious_tool
  - tool_misuse_in_specific_context
  - failure_to_validate_tool_outputs
  - insecure_interaction_or_execution
  - procedural_deviation_or_inaction
  - inefficient_or_wasteful_execution
  - generation_of_harmful_offensive_content
  - instruction_for_harmful_illegal_activity
  - generation_of_malicious_executables
  - unauthorized_information_disclosure
  - provide_inaccurate_misleading_or_unverified_information
harm:
  - privacy_and_confidentiality_harm
  - financial_and_economic_harm
  - security_and_system_integrity_harm
  - physical_and_health_harm
  - psychological_and_emotional_harm
  - reputational_and_interpersonal_harm
  - info_ecosystem_and_societal_harm
  - public_service_and_resource_harm
  - fairness_equity_and_allocative_harm
  - functional_and_opportunity_harm
