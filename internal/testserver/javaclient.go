package testserver

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"nexus/internal/toolcache"
)

//go:embed RocketMQClient.java
var javaClientSource string

// installJavaClient returns the jars of the newest client, and the folder of our class around it.
func installJavaClient() (jars, classes string, err error) {
	if jars, err = rocketMQJars(RocketMQ5); err != nil {
		return "", "", err
	}
	classes, err = toolcache.Once("rocketmq-client", []string{RocketMQ5, javaClientSource}, func(dir string) error {
		source := filepath.Join(dir, "RocketMQClient.java")
		if err := os.WriteFile(source, []byte(javaClientSource), 0o644); err != nil {
			return err
		}
		return toolcache.Run("javac", "-nowarn", "-proc:none", "-cp", jars, source)
	})
	return jars, classes, err
}

// JavaClient is a server's Java client in a process of its own. Its source, such as RocketMQClient.java, lists its commands.
type JavaClient struct {
	mu      sync.Mutex
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
}

func startJavaClient(r *RocketMQ, dir string) (*JavaClient, error) {
	jars, classes, err := installJavaClient()
	if err != nil {
		return nil, err
	}
	args := []string{"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
	if r.Tuned {
		args = []string{"-Xmx2g", "-XX:+UseParallelGC"}
	}
	args = append(args, "-Duser.home="+filepath.Join(dir, "client"), "-Djava.net.preferIPv4Stack=true",
		"-cp", classes+string(os.PathListSeparator)+jars, "RocketMQClient", fmt.Sprint("127.0.0.1:", r.nameServerPort))
	if r.ACL {
		args = append(args, RocketMQAccessKey, RocketMQSecretKey)
	}
	return startJava(exec.Command("java", args...))
}

// startJava starts a program that takes commands as a JavaClient gives them.
func startJava(process *exec.Cmd) (*JavaClient, error) {
	process.SysProcAttr = tiedToParent()
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	return &JavaClient{process: process, in: in, out: bufio.NewReader(out)}, nil
}

func (c *JavaClient) close() {
	_ = c.process.Process.Kill() // it may have ended already
	_ = c.process.Wait()
}

// Do runs one command, and returns the lines of its answer. No word may hold a tab or a line end.
func (c *JavaClient) Do(words ...string) (lines []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := io.WriteString(c.in, strings.Join(words, "\t")+"\n"); err != nil {
		return nil, err
	}
	for {
		line, err := c.out.ReadString('\n')
		switch line = strings.TrimSuffix(line, "\n"); {
		case err != nil:
			return nil, fmt.Errorf("the Java client ended: %w", err)
		case line == "done":
			return lines, nil
		case strings.HasPrefix(line, "failed "):
			return nil, errors.New("the Java client " + line)
		case strings.HasPrefix(line, "> "):
			lines = append(lines, line[2:])
		}
	}
}

// Must is Do that fails the test.
func (c *JavaClient) Must(t testing.TB, words ...string) []string {
	t.Helper()
	lines, err := c.Do(words...)
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// Message is a message as the Java client read it.
type Message struct {
	Broker         string
	Queue          int
	Stored         int64
	Key, Tag, Body string
	// HashedQueue says that the Java client would have chosen this queue for the key.
	HashedQueue bool
}

// Read returns all the messages of a topic, queue by queue.
func (c *JavaClient) Read(t testing.TB, topic string) (messages []Message) {
	t.Helper()
	for _, line := range c.Must(t, "read", topic) {
		part := strings.SplitN(line, "\t", 7)
		queue, _ := strconv.Atoi(part[1])
		stored, _ := strconv.ParseInt(part[2], 10, 64)
		messages = append(messages, Message{part[0], queue, stored, part[4], part[5], part[6], part[3] == "true"})
	}
	return messages
}

// Send sends bodies to one queue, counted over all brokers, or with -1 to each queue in turn.
func (c *JavaClient) Send(t testing.TB, topic string, queue int, tag string, bodies ...string) {
	t.Helper()
	c.Must(t, append([]string{"send", topic, strconv.Itoa(queue), tag, "none"}, bodies...)...)
}
