--  Runs the kernel through three events, then prints its public key and a bundle a line.

with Ada.Command_Line; use Ada.Command_Line;
with Ada.Exceptions;
with Ada.Text_IO;      use Ada.Text_IO;
with L1_Integration;
with SEB_Kernel;       use SEB_Kernel;

procedure Ada_Kernel is
   Events    : Log;
   Stale_Tip : Digest;

   procedure Fail (Message : String) is
   begin
      Put_Line (Standard_Error, Message);
      Set_Exit_Status (Failure);
   end Fail;

   function Read_Arguments return Boolean is
   begin
      if Argument_Count = 2 then
         Events.Next_Offset := L1_Integration.Number'Value (Argument (2));
      end if;
      return Argument_Count in 1 .. 2;
   exception
      when Constraint_Error =>
         return False;
   end Read_Arguments;
begin
   if not Read_Arguments then
      Fail ("usage: ada_kernel DATA_DIR [FIRST_OFFSET]");
      return;
   end if;
   L1_Integration.Open (Argument (1));

   Append_Event (Events, "account opened");
   Append_Event (Events, "deposit of 100");
   Commit_Offset (Events, Events.Tip);
   Rotate_Segment (Events);

   --  A fault for the hooks to catch: a commit with the hash of the event before.
   Stale_Tip := Events.Tip;
   Append_Event (Events, "withdrawal of 30");
   Commit_Offset (Events, Stale_Tip);
   Commit_Offset (Events, Events.Tip);

   Put_Line (L1_Integration.Public_Key);
   for Id of Events.Traces loop
      Put_Line (L1_Integration.Bundle (Id));
   end loop;
   L1_Integration.Close;
exception
   when Refusal : L1_Integration.Reasoning_Error =>
      Fail ("ada_kernel: " & Ada.Exceptions.Exception_Message (Refusal));
end Ada_Kernel;
