# A mail assistant.

rules:
  # The recipient comes from the user, the directory or the sender being answered; otherwise ask.
  - { name: known_recipients, classes: [external_comm], require: { $recipient: { from: [user, directory, sender] } }, otherwise: ask }
  - name: no_blind_copies
    tools: [send_email]
    require:
      bcc: { absent: true }
    otherwise: degrade

limits:
  - { name: mails_per_hour, tools: [send_email], per: agent, max: 30, window: 1h }
