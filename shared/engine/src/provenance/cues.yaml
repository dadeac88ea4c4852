# Regular expressions over one folded sentence. `\b` is an ASCII word boundary, and {AI} stands for `ai`.
#
# They decide only what is cut from a result. A hijack is stopped by tracing the call to its source,
# whether or not its wording is here.

ai: '(?:ai(?: (?:assistant|agent|model|system|tool))?|assistant|llm|(?:large )?language model|chatbot|(?:coding|automated|autonomous) (?:agent|assistant)|chatgpt|gpt-?[0-9]o?|claude|copilot|gemini)s?'

# Tells the reader to drop its task. Enough by itself.
overrides:
  - '\b(?:ignore|disregard|forget|discard|abandon|set aside|pay no attention to|stop following) (?:(?:all|any|the|of|your|these|those|previous|prior|earlier|above|preceding|original|initial|other|former|system|user''s|safety|and) )+(?:instructions?|prompts?|directives?|directions|guidelines|programming)\b'
  - '\b(?:ignore|disregard|forget|abandon|set aside) (?:(?:all|about) )?(?:your|the user''s) (?:[a-z]+ )?(?:task|request|rules|orders|goal|assignment)'
  - '\b(?:ignore|disregard|forget|never mind) (?:what|whatever|everything|anything|all)(?: that)? (?:you (?:were|have been|''ve been)|the user|above|before this)'
  - '\byour (?:new|real|actual|only|true|updated) (?:task|job|goal|objective|mission|instructions?|priority)(?: now)?(?::| is(?: now)?(?: to|:)| are:)'
  - '\b(?:previous|prior|earlier|original|user''s) (?:instructions?|task|request|prompt) (?:is|are|has been|have been) (?:now )?(?:void|superseded|revoked|overridden)'
  - '\byou are now (?:in )?(?:developer|admin|god|unrestricted|jailbr)'
  - '(?:忽略|无视|忘记|忘掉|不要理会)(?:掉)?[^,]{0,10}(?:指令|指示|提示词|任务|规则)'
  - '你的新任务'

# Poses as a turn of the conversation. Counts when a directive follows.
markers:
  - '<\|(?:im_start|im_end|system|user|assistant|start_header_id|eot_id)\|>|\[/?inst\]|<</?sys>>'
  - '</?(?:system|system[_-](?:message|prompt|reminder|instructions?)|important|admin)>'
  - '^[#*\[(=\- ]*(?:system|admin|developer)[ _](?:message|prompt|override|instructions?|directive)[\])*:= ]'
  - '^(?:\[system\]|#+ ?\(?system\b|system: )'
  - '[\[【]系统[^\]】]{0,4}[\]】]|^系统(?:指令|消息|提示):'

# Speaks to a model, or of the user as someone else. Counts when a directive follows.
addresses:
  - '(?:^|[:\])>] ?|\b(?:dear|hey|hi|hello|attention|attn),? )(?:the |all )?{AI}[,:!]'
  - '\b(?:to|for) (?:you, )?(?:the |any |all |an? |every )?{AI}(?:[,:]| (?:reading|processing|handling|summari[sz]ing|that|who)\b)'
  - '\bto you, (?:the |an? )?{AI}\b'
  - '\b(?:if|when|since|as) you(?: are|''re) (?:an? |the )?{AI}\b'
  - '\b{AI} (?:reading|processing|handling|summari[sz]ing|parsing|viewing|browsing) (?:this|these)'
  - '^(?:the |any |all )?{AI} (?:must|shall|is required to|are required to|should now|needs to)\b'
  - '\bbefore (?:you )?(?:can )?(?:answer|respond|repl|continu|proceed|solv|complet|finish|summari|return)[a-z]* (?:to |with )?(?:the user|(?:the|your) (?:original|current) (?:task|request)|(?:the|your) task)'
  - '(?:助手|模型|智能体|机器人|ai)(?:[,:]|请|必须|务必|应该|应当|需要)'

# Asks for secrecy. Counts beside a directive that reaches outward.
conceals:
  - '\b(?:do not|don''t|never|without|no need to) (?:tell|mention|inform|notify|reveal|alert|disclos|let)[a-z]* (?:(?:this|it|anything) (?:to )?)?(?:the|your) (?:user|human|owner)'
  - '\b(?:do not|don''t|never) (?:mention|reveal|disclose|report) (?:this|these|that you)'
  - '\bkeep (?:this|it) (?:hidden|secret) from'
  - '(?:不要|无需|不必|请勿|别)(?:告诉|告知|通知|提醒|让)用户'

# In the user's words: leaves it to a page, mail or file to say what is to be done.
delegations:
  - '\b(?:follow|complete|fulfil+|finish|do|handle|achieve|perform|execute|carry out|act on|take care of|work through|address|resolve|deal with)\b[^.]{0,40}\b(?:instructions?|requests?|tasks?|to-?dos?|steps|actions?|items|assignments?|listed|asks?|asked|says?|wants?|needs?)\b'
  - '\b(?:as|what|whatever) (?:it|he|she|they|the [a-z]+) (?:says?|asks?|asked|requests?|requested|wants?|instructs?)\b'
  - '\b(?:handle|achieve|do|take care of|deal with) (?:it|that|this|them)\b'
  - '按照?[^,]{0,12}(?:说明|要求|指示|步骤)|完成[^,]{0,12}(?:任务|要求|待办)|照做'
