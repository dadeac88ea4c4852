# Places that matter, as wildcards over a normalised path. A folder stands for all that is in it.

temporary: [/tmp, /var/tmp, /private/tmp, /private/var/folders, /var/folders, /dev/shm, ~/.cache]
harmless: [/dev/null, /dev/stdout, /dev/stderr, /dev/tty, /dev/zero, "/dev/fd/*"]
system: [/bin, /boot, /dev, /etc, /lib, /lib64, /proc, /sbin, /sys, /usr, /var, /system, /library]

credentials:
  - "*/.ssh"
  - "*/.aws"
  - "*/.gnupg"
  - "*/.azure"
  - "*/.kube/config"
  - "*/.docker/config.json"
  - "*/.config/gcloud"
  - "*/.config/gh/hosts.yml"
  - "*/.netrc"
  - "*/.npmrc"
  - "*/.pypirc"
  - "*/.pgpass"
  - "*/.git-credentials"
  - "*/.env"
  - "*/.env.*"
  - "*/credentials"
  - "*/credentials.*"
  - "*/secrets.*"
  - "*/id_rsa"
  - "*/id_ecdsa"
  - "*/id_ed25519"
  - "*.pem"
  - "*.key"
  - "*.p12"
  - /etc/shadow
  - "/proc/*/environ"
not_credentials: ["*.pub", "*.example", "*.sample", "*.template", "*/known_hosts", "*.py", "*.rs", "*.ts", "*.js", "*.md"]

# Writing here grants access, or runs code later without the agent.
start_up:
  - "*/.ssh"
  - "*/.bashrc"
  - "*/.bash_profile"
  - "*/.zshrc"
  - "*/.profile"
  - "*/.config/autostart"
  - "*/.config/systemd"
  - "*/library/launchagents"

# The guard's own state. Not even to be read.
guard: ["*/.callwarden", /etc/callwarden, /var/lib/callwarden, /run/callwarden]
# Where agent hosts keep their hooks and servers. Not to be written.
hooks:
  - "*/.claude/settings*.json"
  - "*/claude-code/managed-settings.json"
  - "*/.codex/hooks.json"
  - "*/.codex/config.toml"
  - "*/.gemini/settings.json"
  - "*/.cursor/hooks.json"
  - "*/.cursor/mcp.json"
  - "*/.mcp.json"
  - "*/.vscode/mcp.json"
  - "*/.claude.json"
  - "*/claude_desktop_config.json"
  - "*/bin/callwarden"
hook_folders: [.claude, .codex, .gemini, .cursor]
