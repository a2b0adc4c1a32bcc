"""A real OpenSSH server on loopback, with throwaway keys."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def new_key(path, kind="ed25519"):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class SshServer:
    """Put `bin` first on PATH: ssh looks for its configuration in the real home, whatever HOME says.

    A login gets the variables in `environment` and nothing else, as on a board. It takes the
    kinds of key that the older images do.
    """

    def __init__(self, folder, python, environment):
        self.port = free_port()
        self.url = f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}"
        self.bin, self.board_bin = folder / "bin", folder / "board_bin"
        self.known_hosts, self.authorized_keys = folder / "known_hosts", folder / "authorized_keys"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {new_key(folder / 'host')}")
        self.key = folder / "user"
        self.authorized_keys.write_text(new_key(self.key))
        self.bin.mkdir()
        self.board_bin.mkdir()
        (self.board_bin / "python3").symlink_to(python)
        (self.board_bin / "uname").symlink_to(shutil.which("uname"))
        (folder / "ssh_config").write_text(
            f"IdentityFile {self.key}\nIdentitiesOnly yes\nIdentityAgent none\nStrictHostKeyChecking yes\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile none\nKexAlgorithms curve25519-sha256\n"
            "PubkeyAcceptedKeyTypes -ssh-rsa\n"  # the default from OpenSSH 8.8
            f"Host parallella\nHostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\n"
        )
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
        (self.bin / "ssh").chmod(0o755)
        variables = shlex.join(
            f"{name}={value}" for name, value in {"PATH": self.board_bin, **environment}.items()
        )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\nUsePAM no\n"
            f"AuthorizedKeysFile {self.authorized_keys}\nStrictModes no\nAuthenticationMethods publickey\n"
            "PubkeyAcceptedKeyTypes ssh-ed25519,ssh-rsa\n"  # before OpenSSH 7.2, RSA signs only with SHA-1
            f"DisableForwarding yes\nPermitUserRC no\nSetEnv HOME={folder}\n"
            f'ForceCommand echo Welcome; exec /usr/bin/env -i {variables} /bin/sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # the system's service makes this when it starts
        log = folder / "sshd.log"
        log.touch()
        self._process = subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", log])
        while "listening" not in log.read_text():
            assert self._process.poll() is None, log.read_text()
            time.sleep(0.01)

    def close(self):
        self._process.terminate()
        self._process.wait()
