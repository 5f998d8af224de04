--  A hash-chained log in memory that reports all it does to L1_Integration.

with Ada.Containers.Vectors;
with GNAT.SHA256;
with L1_Integration; use L1_Integration;

package SEB_Kernel is

   subtype Digest is GNAT.SHA256.Message_Digest;

   package Trace_Lists is new Ada.Containers.Vectors (Positive, Trace_Id);

   type Log is record
      Next_Offset : Number := 0;
      Tip         : Digest := (others => '0');
      Traces      : Trace_Lists.Vector;
   end record;

   --  The new tip is the hash of the old one and the event.
   procedure Append_Event (Self : in out Log; Event : String);

   --  Commits all that was appended, and claims that Tip_Hash is its hash.
   procedure Commit_Offset (Self : in out Log; Tip_Hash : Digest);

   --  Begins a segment, whose id is the offset of its first event.
   procedure Rotate_Segment (Self : in out Log);

end SEB_Kernel;
