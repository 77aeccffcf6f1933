project_name: support
default_agent_config: {api_key: OPENAI_API_KEY, model_name: gpt-4o-mini, model_vendor: openai}
schema_path: schema
tool_path: [tools]
