package sandbox

import (
	"io"
	"net"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

// lineEnds is a line to a server that keeps all that it is sent.
func lineEnds(t *testing.T) (line *Line, dial func() net.Conn, arrived *gbytes.Buffer) {
	g, arrived := NewWithT(t), gbytes.NewBuffer()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			go func() { _, _ = io.Copy(arrived, conn) }()
		}
	}()
	line, err = newLine(server.Addr().String())
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _, _ = line.close(), server.Close() })
	return line, func() net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(line.Server, "https://"))
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}, arrived
}

func TestALineDeliversLateAfterAHangAndNothingAfterACut(t *testing.T) {
	g := NewWithT(t)
	line, dial, arrived := lineEnds(t)
	conn := dial()
	send := func(text string) { g.Expect(io.WriteString(conn, text)).To(Equal(len(text))) }
	send("first ")
	g.Eventually(arrived, patience).Should(gbytes.Say("first "))

	line.Hang()
	send("late ")
	g.Consistently(arrived).ShouldNot(gbytes.Say("late "))
	line.Mend()
	g.Eventually(arrived, patience).Should(gbytes.Say("late "))

	line.Hang()
	send("lost ")
	line.Cut()
	for _, cut := range []net.Conn{conn, dial()} {
		g.Expect(cut.Read(make([]byte, 1))).Error().To(HaveOccurred())
	}

	line.Mend()
	conn = dial()
	send("last")
	g.Eventually(arrived.Contents, patience).Should(BeEquivalentTo("first late last"))
	g.Expect(line.Carried()).To(BeEquivalentTo(len("first late last")))
}
