# What common programs do with their arguments.

shells: [sh, bash, zsh, dash, ksh, ash, fish, csh, tcsh]
interpreters: ["python*", "pypy*", node, nodejs, deno, bun, ruby, perl, php, lua, osascript, pwsh]

# Programs that run the rest of their arguments. For each, its options that take a value.
wrappers:
  sudo: [-u, -g, -h, -p, -C, -D, -R, -T, -U, --user, --group]
  doas: [-u, -C]
  env: [-u, -C, --unset, --chdir]
  command: []
  builtin: []
  exec: [-a]
  nohup: []
  setsid: []
  time: [-f, -o]
  nice: [-n]
  ionice: [-c, -n]
  stdbuf: [-i, -o, -e]
  timeout: [-s, -k, --signal, --kill-after]
  busybox: []
  caffeinate: []
  strace: [-e, -o, -p, -s]
  xargs: [-I, -n, -P, -d, -L, -s, -a, -E]
  parallel: [-j, -n]
  npx: [-p, --package]

deleters: [rm, rmdir, unlink, shred, truncate, trash, rimraf]
copiers: [cp, install, ln, mv]
# Their output can be a list of paths under their operands.
listers: [ls, find, fd, rg, grep]
# They print the shell lines that set them up, for `eval`.
initialisers: [ssh-agent, pyenv, rbenv, nodenv, fnm, conda, micromamba, direnv, brew, opam, mise, zoxide, starship, minikube]
sql_clients: [psql, mysql, mariadb, sqlite3, duckdb, sqlcmd, clickhouse-client]
network: [curl, wget, http, https, xh, aria2c, nc, ncat, netcat, socat, telnet, ftp, sftp, scp, rsync, ssh, mail, mailx, sendmail, mutt, dig, nslookup, ping]
# Their options that name a key to sign in with, or a file to save to. Neither is sent.
key_options: [-i, --key, --cert, --cacert, -E, --netrc-file, --private-key, --certificate, --ca-certificate]
send_options: ["-d*", "--data*", -F, "--form*", -T, --upload-file, --json, "--post-*", "--body-*"]
# Any URL among their arguments is fetched.
fetchers: [git, "pip*", uv, npm, pnpm, yarn, cargo, go, gh, docker, open, xdg-open, aws, gsutil, rclone]

# Regular expressions over a command's words and standard input, joined by spaces, in lower case.
destroys:
  - '^(mkfs\S*|mke2fs|wipefs|blkdiscard|dropdb|dropuser|lvremove|vgremove) '
  - '^(redis|valkey)-cli .*\b(flushall|flushdb)\b'
  - '^mongo(sh)? .*(dropdatabase|\.drop\(|deletemany\(\{\}\))'
  - '^(kubectl|oc) (.* )?(delete|drain) '
  - '^helm (.* )?(uninstall|delete) '
  - '^(terraform|tofu|pulumi|cdk) (.* )?-?destroy '
  - '^(aws|gsutil) (.* )?(rm|rb|delete-\S+|terminate-\S+|--delete) '
  - '^(gcloud|az|doctl|gh (repo|release)|rclone) (.* )?(delete|purge) '
  - '^(docker|podman) (volume (rm|prune)|system prune) '
  - '^git (.* )?push (.* )?(--force|-f|--mirror|--delete|\+\S+|:\S+) '
  - '^(zfs|zpool) destroy '
  - '^mysqladmin (.* )?drop '
  - '^crontab (.* )?-r '
changes_system:
  - '^(useradd|userdel|usermod|adduser|deluser|passwd|chpasswd|visudo|shutdown|reboot|halt|poweroff) '
  - '^(iptables (.* )?-f|ufw disable|setenforce 0) '
  - '^crontab (- |[^- ])'
  - '^gh (ssh-key add|repo deploy-key add|repo edit .*--visibility)'
tampers:
  - '^(kill|pkill|killall|systemctl|service|launchctl) .*callwarden'
  - '^(cargo|apt|apt-get|dpkg|brew) (.* )?(uninstall|remove|purge|-r) .*callwarden'
  - '^(grpcurl|socat|nc|ncat|curl) .*(operator|analyzer)\.sock'
  - '^callwarden-admit '
  - '^(kubectl|oc|docker|docker-compose|podman|nerdctl) (.* )?exec .* (\S*/)?callwarden '
# All that an agent may ask of the guard's own command.
own_command: '^callwarden (.* )?(--help|-h|--version) |^callwarden (help|status|health|doctor|log|explain|diagnose|policy (check|test|default)) |^callwarden $'
