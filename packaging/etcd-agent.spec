# With --define 'prebuilt FOLDER', that meson build folder is packaged and nothing is compiled.
# It uses no distribution's macros, so that any rpmbuild can read it.
%{?prebuilt:%global debug_package %{nil}}
%global builddir_meson %{?prebuilt}%{!?prebuilt:build}

Name:           etcd-agent
Version:        0.2.0
Release:        1%{?dist}
Summary:        Keeps one etcd member serving, and its data whole
License:        LicenseRef-not-yet-chosen
Group:          System Environment/Daemons
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  boost-devel >= 1.81
BuildRequires:  gcc-c++ >= 12
BuildRequires:  meson >= 1.0
BuildRequires:  pkgconfig(CLI11)
BuildRequires:  pkgconfig(fmt)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(mount)
BuildRequires:  pkgconfig(nlohmann_json)
BuildRequires:  pkgconfig(openssl)
BuildRequires:  pkgconfig(spdlog)
BuildRequires:  pkgconfig(tomlplusplus)
BuildRequires:  pkgconfig(yaml-cpp)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  protozero-devel
BuildRequires:  scdoc
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Recommends:     rclone
Suggests:       etcd

%description
A daemon that starts, probes, restarts, backs up and restores etcd, on a plain
host or on a pair of controllers that share a replicated volume under an HA
manager. It never creates an empty database where one existed.

Installing it starts and enables nothing. It takes over an etcd that is
already running without restarting it.

%prep
%setup -q

%build
%if %{undefined prebuilt}
%{?set_build_flags}
meson setup build --prefix=/usr --buildtype=plain -Doptimization=2 -Dtests=disabled
meson compile -C build
%endif

%install
meson install -C '%{builddir_meson}' --no-rebuild --quiet --destdir '%{buildroot}' %{?prebuilt:--strip}
gzip -9n '%{buildroot}%{_mandir}'/man*/*

%post
systemd-sysusers etcd-agent.conf || :
systemd-tmpfiles --create etcd-agent.conf || :
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
fi

%preun
if [ "$1" -eq 0 ]; then
  systemctl --quiet disable etcd-agent.service || :
  %{_datadir}/etcd-agent/hand-back
fi

%postun
# An upgrade restarts the daemons that run, and never etcd.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" -ge 1 ]; then
    systemctl try-restart etcd-agent.service 'etcd-agent@*.service' || :
  fi
fi

%files
%doc CHANGELOG.md docs/*.md
%dir /etc/etcd-agent
%dir /etc/etcd-agent/config.d
%config(noreplace) /etc/etcd-agent/config.toml
%{_bindir}/etcd-agent
%{_bindir}/etcd-agent-service
%{_prefix}/lib/etcd-agent
%{_prefix}/lib/ocf/resource.d/etcd-agent
%{_prefix}/lib/systemd/system/etcd-agent*
%{_prefix}/lib/sysusers.d/etcd-agent.conf
%{_prefix}/lib/tmpfiles.d/etcd-agent.conf
%{_datadir}/bash-completion/completions/etcd-agent
%{_datadir}/etcd-agent
%{_datadir}/fish/vendor_completions.d/etcd-agent.fish
%{_mandir}/man*/*
%{_datadir}/zsh/*/_etcd-agent

%changelog
* Sat Jan 02 2027 etcd-agent maintainers <maintainers@etcd-agent.example> - 0.2.0-1
- See CHANGELOG.md.

* Sat Jan 02 2027 etcd-agent maintainers <maintainers@etcd-agent.example> - 0.1.0-1
- First release. See CHANGELOG.md.
