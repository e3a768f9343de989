package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"nexus/sdk"
	"nexus/storage/kerberos"
)

// UserKey is the property that names the user on a cluster without Kerberos.
const UserKey = "hadoop.user.name"

// User returns the name that a server without Kerberos is told.
func (p Properties) User() string {
	name := cmp.Or(p.First(UserKey), os.Getenv("HADOOP_USER_NAME"))
	if current, err := user.Current(); name == "" && err == nil {
		return current.Username
	}
	return cmp.Or(name, "nexus")
}

// cluster is the FS of one HDFS name service. Its client fails over between the name nodes.
type cluster struct {
	name        string
	client      *hdfs.Client
	replication int
	blockSize   int64
	umask       fs.FileMode
}

func nameNodes(host string, conf hadoopconf.HadoopConf) ([]string, error) {
	addresses := conf.NamenodesForNameservice(host)
	switch {
	case host == "" && !strings.HasPrefix(conf["fs.defaultFS"], "hdfs://"):
		return nil, sdk.Permanent(errors.New("an hdfs:// location names no cluster; write hdfs://host:8020/path, or set fs.defaultFS"))
	case host == "":
		addresses = conf.Namenodes()
	case addresses == nil:
		addresses = []string{host}
	}
	for i, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = address + ":8020"
		}
	}
	return addresses, nil
}

func openCluster(host string, p Properties, login *kerberos.Login) (_ *cluster, err error) {
	conf := hadoopconf.HadoopConf{}
	for key := range p {
		conf[key] = p.First(key)
	}
	options := hdfs.ClientOptionsFromConf(conf)
	if options.Addresses, err = nameNodes(host, conf); err != nil {
		return nil, err
	}
	dial := new(dialer).dial
	options.User, options.NamenodeDialFunc, options.DatanodeDialFunc = p.User(), dial, dial
	if options.KerberosClient != nil || login.Principal != "" && conf["hadoop.security.authentication"] == "" {
		principal := cmp.Or(p.First("dfs.namenode.kerberos.principal."+host, "dfs.namenode.kerberos.principal"), "hdfs/_HOST")
		options.KerberosServicePrincipleName, _, _ = strings.Cut(principal, "@")
		if options.KerberosClient, err = login.Client(); err != nil {
			return nil, err
		}
	}
	c := &cluster{name: host, umask: 0o022}
	if c.client, err = hdfs.NewClient(options); err != nil {
		return nil, c.unreachable(err)
	}
	defaults, err := c.client.ServerDefaults()
	if err != nil {
		return nil, errors.Join(c.unreachable(err), c.client.Close())
	}
	c.replication, c.blockSize = defaults.Replication, defaults.BlockSize
	if written, err := strconv.Atoi(conf["dfs.replication"]); err == nil {
		c.replication = written
	}
	if written := conf["fs.permissions.umask-mode"]; written != "" {
		umask, err := strconv.ParseUint(written, 8, 9)
		if c.umask = fs.FileMode(umask); err != nil {
			return nil, errors.Join(sdk.Permanent(fmt.Errorf("fs.permissions.umask-mode is %q; write it in octal, such as 022", written)), c.Close())
		}
	}
	return c, nil
}

// unreachable goes by the text, because the library keeps no more of the cause.
func (c *cluster) unreachable(err error) error {
	err = fmt.Errorf("cannot connect to hdfs://%s: %w", c.name, err)
	switch text := err.Error(); {
	case strings.Contains(text, "KDC_ERR_S_PRINCIPAL_UNKNOWN"), strings.Contains(text, "GSS initiate failed"):
		return sdk.Permanent(fmt.Errorf("%w; check that dfs.namenode.kerberos.principal is the name node's", err))
	case strings.Contains(text, "AccessControlException"), strings.Contains(text, "unexpected sequence number"):
		return sdk.Permanent(fmt.Errorf("%w; if the cluster needs Kerberos, give kerberos_principal and kerberos_keytab_path", err))
	case strings.Contains(text, "lookup "):
		return fmt.Errorf("%w; a name service needs the cluster's hdfs-site.xml", err)
	}
	return err
}

func (c *cluster) Close() error { return c.client.Close() }

// explain puts the whole location in an error.
func (c *cluster) explain(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if remote, ok := errors.AsType[remoteError](err); ok {
		message, _, _ := strings.Cut(remote.Message(), "\n")
		err = fmt.Errorf("%w: %s", err, message)
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w for the user %s; grant it with hdfs dfs -chmod or -setfacl", err, c.client.User())
	}
	return &fs.PathError{Op: operation, Path: "hdfs://" + c.name + rooted(name), Err: err}
}

// ask makes a call that can be repeated. The client goes to another name node only after a call has failed.
func (c *cluster) ask(ctx context.Context, operation, name string, call func(name string) error) error {
	err := ctx.Err()
	if err != nil {
		return err
	}
	if err = call(rooted(name)); lostConnection(err) {
		err = call(rooted(name))
	}
	return c.explain(operation, name, err)
}

func lostConnection(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (c *cluster) Open(ctx context.Context, name string) (File, error) {
	info, err := c.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	return newFile(&streams{size: info.Size(), endless: true, open: func(from, _ int64) (_ io.ReadCloser, err error) {
		var f *hdfs.FileReader
		err = c.ask(ctx, "read", name, func(name string) (err error) {
			if f, err = c.client.Open(name); err != nil {
				return err
			}
			if !f.Stat().ModTime().Equal(info.ModTime()) {
				return ErrChanged
			}
			if _, err = f.Seek(from, io.SeekStart); err == nil {
				_, err = f.Read(nil) // which asks for the blocks, and so for permission
			}
			return denied(err)
		})
		if err != nil {
			return nil, err
		}
		return f, nil
	}}, info), nil
}

// denied recognises a refusal in the calls where the library does not.
func denied(err error) error {
	if remote, ok := errors.AsType[remoteError](err); ok && strings.HasSuffix(remote.Exception(), ".AccessControlException") {
		return fs.ErrPermission
	}
	return err
}

func (c *cluster) Create(ctx context.Context, name string) (Writer, error) {
	if err := c.MakeDirs(ctx, path.Dir(rooted(name))); err != nil {
		return nil, err
	}
	f, err := c.client.CreateFile(rooted(name), c.replication, c.blockSize, fileMode&^c.umask)
	if err != nil {
		return nil, c.explain("create", name, err)
	}
	return &clusterWriter{cluster: c, ctx: ctx, name: name, file: f}, nil
}

type clusterWriter struct {
	cluster *cluster
	ctx     context.Context
	name    string
	file    *hdfs.FileWriter
	failure error
}

func (w *clusterWriter) Write(p []byte) (n int, _ error) {
	if w.failure = cmp.Or(w.failure, w.ctx.Err()); w.failure == nil && len(p) > 0 {
		n, w.failure = w.file.Write(p)
	}
	return n, w.cluster.explain("write", w.name, w.failure)
}

// Close waits until the name node has heard of the last block.
func (w *clusterWriter) Close() error {
	err := w.file.Close()
	for wait := time.Millisecond; hdfs.IsErrReplicating(err) && wait < patience/2; wait += wait / 2 {
		if err = sdk.Sleep(w.ctx, wait); err == nil {
			err = w.file.Close()
		}
	}
	return w.cluster.explain("write", w.name, cmp.Or(w.failure, err))
}

func (w *clusterWriter) Abort() { _ = w.file.Abandon() }

func (c *cluster) WriteNew(ctx context.Context, name string, data []byte) error {
	return writeBeside(ctx, c, name, data, func(from string) error {
		return c.explain("rename", name, renameNoReplace(c.client, rooted(from), rooted(name)))
	})
}

func (c *cluster) Replace(ctx context.Context, name string, data []byte) error {
	return writeBeside(ctx, c, name, data, func(from string) error { return c.Rename(ctx, from, name) })
}

func (c *cluster) Stat(ctx context.Context, name string) (info fs.FileInfo, err error) {
	err = c.ask(ctx, "open", name, func(name string) (err error) {
		info, err = c.client.Stat(name)
		return err
	})
	return info, err
}

func (c *cluster) ReadDir(ctx context.Context, name string) (entries []fs.DirEntry, err error) {
	var infos []fs.FileInfo
	err = c.ask(ctx, "list", name, func(name string) (err error) {
		infos, err = c.client.ReadDir(name)
		return err
	})
	for _, info := range infos {
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (c *cluster) MakeDirs(ctx context.Context, name string) error {
	return c.ask(ctx, "mkdir", name, func(name string) error { return c.client.MkdirAll(name, folderMode&^c.umask) })
}

func (c *cluster) Rename(ctx context.Context, from, to string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.explain("rename", from, c.client.Rename(rooted(from), rooted(to)))
}

func (c *cluster) Remove(ctx context.Context, name string) error {
	return unlessMissing(c.ask(ctx, "remove", name, c.client.Remove))
}

func (c *cluster) RemoveEmptyDir(ctx context.Context, name string) bool {
	return c.ask(ctx, "remove", name, c.client.Remove) == nil
}

func (*cluster) SyncDir(context.Context, string) error { return nil }

// remoteError is an exception of the name node.
type remoteError interface {
	error
	hdfs.Error
}
