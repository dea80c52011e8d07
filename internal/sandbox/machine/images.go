package machine

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// ShellImage has Debian's busybox, and sleeps unless it is given a command. It also holds each pod's
// namespaces, as etc/containerd.toml says.
const ShellImage = "sandbox.invalid/shell:1"

// UpgradeImage runs etc/upgrade, which adds UpgradedBuild to the version of a node's kubelet.
const (
	UpgradeImage  = "sandbox.invalid/upgrade:practice1"
	UpgradedBuild = "+practice1"
)

// EtcdImage has Debian's etcd and etcdctl, and like the official one, no shell.
const EtcdImage = "sandbox.invalid/etcd:1"

// An Image is a container image of one layer.
type Image struct {
	Names []string
	// Root is the folder of its files.
	Root string
	// Entrypoint, if set, is the program that gets a container's arguments.
	Entrypoint string
}

func (r *Rack) imageStore() string {
	return filepath.Join(r.footprint.Folder, "importer", "var", "lib", "containerd")
}

// importImages has one machine unpack the images, which takes too long to do on every node.
func (r *Rack) importImages(ctx context.Context) error {
	importer, err := r.add("importer", "importer")
	if err != nil {
		return err
	}
	archives, scratch := importer.file("images"), importer.file("scratch")
	defer os.RemoveAll(archives)
	defer os.RemoveAll(scratch)
	own, err := r.ownImages(ctx, scratch)
	if err := errors.Join(err, os.Mkdir(archives, 0o700)); err != nil {
		return err
	}
	for i, image := range slices.Concat(own, r.config.Images) {
		if err := image.writeArchive(ctx, filepath.Join(archives, fmt.Sprint("own-", i)), scratch); err != nil {
			return err
		}
	}
	for i, archive := range r.config.Archives {
		if err := run(ctx, "cp", "--", archive, filepath.Join(archives, fmt.Sprint(i, "-", filepath.Base(archive)))); err != nil {
			return err
		}
	}
	if err := importer.PowerOn(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-importer.init.Exited:
	}
	if !importer.cmd.ProcessState.Success() {
		log, _ := os.ReadFile(importer.log()) // without it, the exit code still says something
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		return fmt.Errorf("%v: %s", importer.cmd.ProcessState, lines[len(lines)-1])
	}
	return nil
}

// ownImages makes the images that come from the machines' own root folder.
func (r *Rack) ownImages(ctx context.Context, scratch string) ([]Image, error) {
	// busybox is what replank's probe and its reboot run by default.
	shell := Image{Names: []string{ShellImage, "busybox:1.37.0"}, Root: filepath.Join(scratch, "shell")}
	// The two share their layer.
	upgrade := Image{Names: []string{UpgradeImage}, Root: shell.Root, Entrypoint: "/upgrade"}
	script, err := settings.ReadFile("etc/upgrade")
	err = errors.Join(err, r.writeShellRoot(ctx, shell.Root), os.WriteFile(filepath.Join(shell.Root, upgrade.Entrypoint), script, 0o755))
	if err != nil || !r.config.Etcd {
		return []Image{shell, upgrade}, err
	}
	etcd := Image{Names: []string{EtcdImage}, Root: filepath.Join(scratch, "etcd")}
	const withLibraries = `tar -ch /usr/bin/etcd /usr/bin/etcdctl $(ldd /usr/bin/etcd /usr/bin/etcdctl | grep -o '/lib[^ ]*' | sort -u)`
	return []Image{shell, upgrade, etcd}, run(ctx, "sh", "-ec", `mkdir "$2"; chroot "$1" sh -c "$3" | tar -xC "$2"`, "sh", r.config.Root, etcd.Root, withLibraries)
}

func (r *Rack) writeShellRoot(ctx context.Context, root string) error {
	bin := filepath.Join(root, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	if err := run(ctx, "cp", filepath.Join(r.config.Root, "bin", "busybox"), bin); err != nil {
		return err
	}
	return run(ctx, "chroot", root, "/bin/busybox", "--install", "-s", "/bin")
}

// writeArchive writes the image as `docker save` would.
func (image Image) writeArchive(ctx context.Context, path, scratch string) error {
	const layerFile, configFile, manifestFile = "layer.tar", "config.json", "manifest.json"
	if err := run(ctx, "tar", "--numeric-owner", "-C", image.Root, "-cf", filepath.Join(scratch, layerFile), "."); err != nil {
		return err
	}
	layer, err := os.Open(filepath.Join(scratch, layerFile))
	if err != nil {
		return err
	}
	defer layer.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, layer); err != nil {
		return err
	}
	command := `"Cmd": ["sleep", "inf"]`
	if image.Entrypoint != "" {
		command = fmt.Sprintf(`"Entrypoint": [%q], "Cmd": ["upgrade"]`, image.Entrypoint)
	}
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Env": [%q], %s},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, systemPath, command, digest.Sum(nil))
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	manifest, err := json.Marshal([]entry{{configFile, image.Names, []string{layerFile}}})
	return errors.Join(err,
		os.WriteFile(filepath.Join(scratch, configFile), config, 0o600),
		os.WriteFile(filepath.Join(scratch, manifestFile), manifest, 0o600),
		run(ctx, "tar", "-C", scratch, "-cf", path, manifestFile, configFile, layerFile))
}

func run(ctx context.Context, program string, args ...string) error {
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(string(output)))
	}
	return nil
}
